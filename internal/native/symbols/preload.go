package symbols

import "os"

// maxPreloadedFileSize excludes modules whose parsed tables would take much memory.
const maxPreloadedFileSize = 32 << 20

// Preload parses the tables that lookUp needs for addr, so that later lookups are fast. It
// does so on a private copy of f, and so blocks no other user of the table. It has no effect
// unless f is open on disk and has parsed nothing yet.
func (f *File) Preload(addr uint64, lookUp LookUpFunc) {
	if info, err := os.Stat(f.module.Path); err != nil || info.Size() > maxPreloadedFileSize {
		return
	}
	private := (&Table{DebugDirectories: f.table.DebugDirectories}).File(f.module)
	lookUp(private, addr)

	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	if private.elf != nil && f.elf != nil && f.sources == nil {
		if _, isOnDisk := f.elf.content.(*os.File); isOnDisk {
			f.elf, private.elf = private.elf, f.elf
			f.sources, private.sources = private.sources, nil
		}
	}
	private.table.Close()
}
