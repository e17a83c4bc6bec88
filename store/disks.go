package store

import "mrnode/mr/wire"

// Disks gives the room in the store's own directory and in each scratch directory. One that cannot be read has none.
func (s *Store) Disks() []wire.Disk {
	disks := []wire.Disk{{Path: s.disk.mount, Space: s.Space()}}
	for _, dir := range s.ScratchDirs() {
		free, total, _ := space(dir)
		disks = append(disks, wire.Disk{Path: dir, Space: wire.Space{Free: free, Total: total}})
	}
	return disks
}
