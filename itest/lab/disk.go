//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"mrnode/itest/fleet"
	"mrnode/store/durable"
)

// Medium is what a disk is made of.
type Medium int

// The kinds of disk.
const (
	Plain Medium = iota // a directory of this machine
	Tmpfs               // small, so it can be filled
	Image               // ext4 on a loop device, which can be filled and can lose power
)

// diskSize leaves a node some room beyond its reserve.
const diskSize = 160 << 20

// Disk is a file system for one node, or for all to share.
type Disk struct {
	Dir string

	medium Medium
	image  string
}

func (l *Lab) newDisk(medium Medium, dir string) (*Disk, error) {
	d := &Disk{Dir: dir, medium: medium}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	switch medium {
	case Tmpfs:
		return d, os.NewSyscallError("mount", unix.Mount("disk", dir, "tmpfs", 0, "mode=755,size="+strconv.Itoa(diskSize)))
	case Image:
		image, err := os.CreateTemp(l.imageDir(), "")
		if err != nil {
			return nil, err
		}
		d.image = image.Name()
		if err := errors.Join(image.Truncate(diskSize), image.Close()); err != nil {
			return nil, err
		}
		return d, steps([]string{"mkfs.ext4", "-q", "-b", "4096", "-m", "0", d.image}, d.mountLine())
	}
	return d, nil
}

// mountLine turns off what ext4 does to protect programs that forget to sync.
func (d *Disk) mountLine() []string {
	return []string{"mount", "-o", "loop,commit=600,noauto_da_alloc", d.image, d.Dir}
}

func (d *Disk) close() {
	if d.medium != Plain {
		_ = unix.Unmount(d.Dir, unix.MNT_DETACH) // failing that, it goes with the namespace
		os.Remove(d.image)
	}
}

func (d *Disk) ballast() string { return filepath.Join(d.Dir, "ballast") }

// Fill takes all but that many bytes of the disk, until [Disk.Free].
func (d *Disk) Fill(leave int64) error {
	if d.medium == Plain {
		return errors.New("a plain directory is not to be filled")
	}
	file, err := os.Create(d.ballast())
	if err != nil {
		return err
	}
	defer file.Close()
	for size, step := int64(0), int64(64<<20); step >= 4096; {
		var stat unix.Statfs_t
		if err := unix.Fstatfs(int(file.Fd()), &stat); err != nil {
			return err
		}
		if int64(stat.Bavail*uint64(stat.Bsize))-step < leave {
			step /= 2
			continue
		}
		switch err := unix.Fallocate(int(file.Fd()), 0, size, step); {
		case err == nil:
			size += step
		case errors.Is(err, syscall.ENOSPC):
			step /= 2
		case !errors.Is(err, syscall.EINTR):
			return os.NewSyscallError("fallocate", err)
		}
	}
	return nil
}

// Free undoes [Disk.Fill], so that not even a power loss brings the ballast back.
func (d *Disk) Free() error { return errors.Join(os.Remove(d.ballast()), durable.SyncDir(d.Dir)) }

// tear makes names and renames durable, and with them only random pieces of what the files hold.
func (d *Disk) tear(random *rand.Rand) error {
	for _, path := range fleet.Files(d.Dir) {
		file, err := os.Open(path)
		if err != nil {
			continue // a task that has yet to die removed it
		}
		if random.IntN(2) == 0 {
			err = unix.SyncFileRange(int(file.Fd()), random.Int64N(32<<10), 1+random.Int64N(32<<10), unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	// To sync any new file is to commit the whole journal.
	marker, err := os.CreateTemp(d.Dir, "")
	if err != nil {
		return nil // the disk is full, and loses more
	}
	return errors.Join(marker.Sync(), marker.Close(), os.Remove(marker.Name()))
}

// cut stops an [Image] at once, with nothing more written, as the kernel's own tests of power loss do.
// A copy of the image would hold the same, but could not be made in one instant.
func (d *Disk) cut() error {
	const shutDown, withoutFlushing = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
	dir, err := os.Open(d.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return os.NewSyscallError("shut down ext4", unix.IoctlSetPointerInt(int(dir.Fd()), shutDown, withoutFlushing))
}

// restore mounts what is left after a cut, once the last process has let go of it.
func (d *Disk) restore(ctx context.Context) error {
	return fleet.Until(ctx, func() error {
		if err := unix.Unmount(d.Dir, 0); err != nil {
			return fmt.Errorf("unmount %s, in which %v work: %w", d.Dir, workingIn(d.Dir), err)
		}
		if err := steps(d.mountLine()); err != nil {
			return err
		}
		// While a dead node's mount namespace is being taken down, mounting gives the stopped file system again.
		if _, err := unix.Getxattr(d.Dir, "user.any", nil); errors.Is(err, syscall.EIO) {
			return fmt.Errorf("%s is still shut down: %w", d.Dir, err)
		}
		return nil
	})
}
