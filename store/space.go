package store

import "mrnode/mr/wire"

// Space gives the room on the file system of the store's own directory, or zero if that cannot be read.
func (s *Store) Space() wire.Space {
	free, total, _ := space(s.disk.mount) // Trouble reports the error
	return wire.Space{Free: free, Total: total}
}
