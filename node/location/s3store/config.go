package s3store

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/ini.v1"

	"mrnode/mr/wire"
)

// Config is how a node reaches S3. The zero value has no credentials.
type Config struct {
	endpoint *url.URL // nil for Amazon's
	region   string
	keys     *keys // behind a pointer, so that printing a Config shows only an address
	problem  *wire.Error
	files    []string
}

type keys struct{ id, secret, session string }

// FromEnvironment reads the standard AWS variables, and the shared files for what they leave open.
// Only keys that are written out count: it runs no helper and asks no service.
// It cannot fail, since a node need not use S3. [Config.Unusable] tells what was wrong.
func FromEnvironment(getenv func(string) string) Config {
	profile, problem := readProfile(getenv)
	k := keys{getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY"), getenv("AWS_SESSION_TOKEN")}
	source := "environment"
	if k.id == "" && k.secret == "" {
		k, source = keys{profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"]}, "AWS profile"
	}
	// A value that came from a file with CRLF would fail only as a wrong signature.
	k = keys{strings.TrimSpace(k.id), strings.TrimSpace(k.secret), strings.TrimSpace(k.session)}
	endpoint := strings.TrimSpace(cmp.Or(getenv("AWS_ENDPOINT_URL_S3"), getenv("AWS_ENDPOINT_URL")))

	config := Config{region: strings.TrimSpace(cmp.Or(getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION"), profile["region"]))}
	config.files = []string{sharedFile(getenv, configVariable, "config"), sharedFile(getenv, credentialsVariable, "credentials")}
	switch {
	case problem != nil:
		config.problem = problem
	case source != "environment" && profile["role_arn"] != "":
		config.problem = unusable("has an AWS profile that assumes a role, which is not supported").Fix(giveKeys)
	case k.id == "" && k.secret == "":
	case k.id == "" || k.secret == "":
		config.problem = unusable("has only one of the access key ID and the secret key in its %s", source).Fix(giveKeys)
	case endpoint == "" && profile["services"] != "":
		config.problem = unusable(`has an AWS profile with "services", which is not supported`).
			Fix("Start the node with AWS_ENDPOINT_URL_S3 set to the store's address.")
	default:
		config.keys = &k
		config.endpoint, config.problem = parseEndpoint(cmp.Or(endpoint, profile["endpoint_url"]))
	}
	return config
}

const giveKeys = "Start the node with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY set, or with both keys in ~/.aws/credentials."

// Unusable says why the node cannot use S3, in words that follow its name, or returns nil if it can try.
func (c Config) Unusable() *wire.Error {
	if c.problem == nil && c.keys == nil {
		return unusable("has no S3 credentials").Fix(giveKeys)
	}
	return c.problem
}

func unusable(format string, args ...any) *wire.Error {
	return wire.Errorf(wire.Denied, format, args...)
}

// parseEndpoint does not quote a bad value, which might hold a password.
func parseEndpoint(text string) (*url.URL, *wire.Error) {
	if text == "" {
		return nil, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return nil, unusable("has an S3 endpoint that is not of the form https://HOST or http://HOST:PORT").
			Fix("Correct AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or the profile's endpoint_url, and start the node again.")
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

// Files gives the paths at which keys were looked for.
func (c Config) Files() []string { return c.files }

// The variables that name AWS's shared files.
const (
	configVariable      = "AWS_CONFIG_FILE"
	credentialsVariable = "AWS_SHARED_CREDENTIALS_FILE"
)

func sharedFile(getenv func(string) string, variable, name string) string {
	if home := getenv("HOME"); getenv(variable) == "" && home != "" {
		return filepath.Join(home, ".aws", name)
	}
	return getenv(variable)
}

// readProfile merges a profile's settings from the config file and the credentials file.
func readProfile(getenv func(string) string) (map[string]string, *wire.Error) {
	name := cmp.Or(getenv("AWS_PROFILE"), "default")
	settings, found := map[string]string{}, name == "default"
	for _, source := range []struct {
		variable, file string
		sections       []string
	}{
		{configVariable, "config", []string{name, "profile " + name}},
		{credentialsVariable, "credentials", []string{name}},
	} {
		path := sharedFile(getenv, source.variable, source.file)
		text, err := os.ReadFile(path)
		// A service is often left with the HOME of the user who started it.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) && getenv(source.variable) == "" {
			continue
		} else if err != nil {
			return nil, unusable("cannot read its AWS %s file: %v", source.file, err).Fix("Make it readable, and start the node again.")
		}
		file, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true, AllowNestedValues: true}, text)
		if err != nil { // which quotes a line, perhaps with a key
			return nil, unusable("cannot parse its AWS %s file %q", source.file, path).
				Fix(`Make each line a "[profile]" or a "name = value", and start the node again.`)
		}
		for _, section := range source.sections {
			if !file.HasSection(section) {
				continue
			}
			found = true
			for _, key := range file.Section(section).Keys() {
				settings[strings.ToLower(key.Name())] = key.Value()
			}
		}
	}
	if !found {
		return nil, unusable("has no AWS profile %q", name).Fix("Correct AWS_PROFILE or add the profile to ~/.aws/credentials, and start the node again.")
	}
	return settings, nil
}
