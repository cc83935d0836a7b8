package tables

// Family returns the function that names the group of functions whose blocks are freed
// the same way as f's.
func (f Function) Family() Function {
	if f >= Calloc {
		return Malloc
	}
	return f
}

// IsArrayNew reports whether f is a form of new[].
func (f Function) IsArrayNew() bool { return f == NewArray || f == AlignedNewArray }

// AllocatorName returns the name of f's family in reports.
func (f Function) AllocatorName() string { return familyNames[f.Family()].allocator }

// DeallocatorName returns the name, in reports, of the function that frees f's blocks.
func (f Function) DeallocatorName() string { return familyNames[f.Family()].deallocator }

// Signature returns the demangled symbol of f.
func (f Function) Signature() string { return signatures[f] }

var familyNames = [Calloc]struct{ allocator, deallocator string }{
	Malloc:          {"malloc", "free"},
	New:             {"new", "delete"},
	NewArray:        {"new[]", "delete[]"},
	AlignedNew:      {"aligned new", "aligned delete"},
	AlignedNewArray: {"aligned new[]", "aligned delete[]"},
	LibraryNew:      {"new", "delete"},
	Mmap:            {"mmap", "munmap"},
}

var signatures = map[Function]string{
	Malloc:          "malloc",
	New:             "operator new(unsigned long)",
	NewArray:        "operator new[](unsigned long)",
	AlignedNew:      "operator new(unsigned long, std::align_val_t)",
	AlignedNewArray: "operator new[](unsigned long, std::align_val_t)",
	LibraryNew:      "operator new(unsigned long)",
	Mmap:            "mmap",
	Calloc:          "calloc",
	Realloc:         "realloc",
	Memalign:        "memalign",
	AlignedAlloc:    "aligned_alloc",
	PosixMemalign:   "posix_memalign",
	Valloc:          "valloc",
	Pvalloc:         "pvalloc",
}
