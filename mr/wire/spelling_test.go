package wire

import "testing"

func TestEverySettingIsSpeltAsItWasGiven(t *testing.T) {
	settings := DefaultSettings()
	for _, setting := range AllSettings {
		if got := settings.Spellings()[setting.Name]; got != setting.Default {
			t.Errorf("the default of %s is spelt %q, want %q", setting.Name, got, setting.Default)
		}
	}
	for name, value := range map[string]string{
		"sort-buffer": "1000001", "task-memory": "1.5GiB", "timeout": "1h30m", "keep": "1m10s", "max-slots": "3", "separator": "tab", "decimal": "comma", "quotes": "false",
	} {
		if err := settings.Set(name, value); err != nil || settings.Spellings()[name] != value {
			t.Errorf("%s=%s is spelt %q: %v", name, value, settings.Spellings()[name], err)
		}
	}
}
