package oci

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox"
)

// mendOldGVisor works around two faults of Debian 12's gVisor, which it knows by the first. Its statx rejects AT_NO_AUTOMOUNT, so ls, stat and many
// packages' scripts fail. Its setsid returns zero, so PostgreSQL does not start. seccomp can change neither, so every program preloads a library.
func mendOldGVisor() error {
	if runtime.GOARCH != "amd64" || !errors.Is(unix.Statx(unix.AT_FDCWD, "/", unix.AT_NO_AUTOMOUNT, 0, new(unix.Statx_t)), unix.EINVAL) {
		return nil
	}
	const library = sandbox.RunDir + "/gvisor.so"
	if err := os.WriteFile(library, preloadLibrary(), 0o644); err != nil {
		return err
	}
	return os.WriteFile(sandbox.PreloadPath, []byte(library+"\n"), 0o644)
}

// preloadLibrary returns a shared library of two functions, for amd64. It is laid out here, so that building berth needs no C compiler.
//
//	int statx(int dir, char *path, int flags, int mask, void *out) { return syscall(SYS_statx, dir, path, flags & ~AT_NO_AUTOMOUNT, mask, out); }
//	int setsid(void) { int id = syscall(SYS_setsid); return id ? id : getpid(); }
func preloadLibrary() []byte {
	// The file is one segment, so each offset is also an address.
	var file struct {
		Header   elf.Header64
		Segments [3]elf.Prog64
		Dynamic  [9]elf.Dyn64
		Symbols  [4]elf.Sym64
		Import   elf.Rela64
		Hash     [8]uint32
		Names    [24]byte
		Statx    [32]byte
		Syscall  uint64 // The loader puts the address of libc's function here.
		Setsid   [32]byte
	}
	const (
		dynamic = uint64(unsafe.Offsetof(file.Dynamic))
		size    = uint64(unsafe.Sizeof(file))
	)
	file.Header = elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_DYN), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
		Phoff: uint64(unsafe.Offsetof(file.Segments)), Phentsize: uint16(unsafe.Sizeof(elf.Prog64{})), Phnum: uint16(len(file.Segments)),
		Ehsize: uint16(unsafe.Sizeof(file.Header)),
	}
	const readWrite = uint32(elf.PF_R | elf.PF_W)
	file.Segments = [...]elf.Prog64{
		{Type: uint32(elf.PT_LOAD), Flags: readWrite | uint32(elf.PF_X), Filesz: size, Memsz: size, Align: 4096},
		{Type: uint32(elf.PT_DYNAMIC), Flags: readWrite, Off: dynamic, Vaddr: dynamic, Filesz: uint64(unsafe.Sizeof(file.Dynamic))},
		{Type: uint32(elf.PT_GNU_STACK), Flags: readWrite},
	}
	entry := func(tag elf.DynTag, value uintptr) elf.Dyn64 { return elf.Dyn64{Tag: int64(tag), Val: uint64(value)} }
	file.Dynamic = [...]elf.Dyn64{
		entry(elf.DT_SYMTAB, unsafe.Offsetof(file.Symbols)), entry(elf.DT_SYMENT, elf.Sym64Size), entry(elf.DT_HASH, unsafe.Offsetof(file.Hash)),
		entry(elf.DT_STRTAB, unsafe.Offsetof(file.Names)), entry(elf.DT_STRSZ, unsafe.Sizeof(file.Names)),
		entry(elf.DT_RELA, unsafe.Offsetof(file.Import)), entry(elf.DT_RELASZ, unsafe.Sizeof(file.Import)), entry(elf.DT_RELAENT, unsafe.Sizeof(file.Import)),
		entry(elf.DT_NULL, 0),
	}
	copy(file.Names[:], "\x00statx\x00setsid\x00syscall")
	function := elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC)
	file.Symbols[1] = elf.Sym64{Name: 1, Info: function, Shndx: 1, Value: uint64(unsafe.Offsetof(file.Statx))}
	file.Symbols[2] = elf.Sym64{Name: 7, Info: function, Shndx: 1, Value: uint64(unsafe.Offsetof(file.Setsid))}
	file.Symbols[3] = elf.Sym64{Name: 14, Info: elf.ST_INFO(elf.STB_WEAK, elf.STT_FUNC)}
	file.Hash = [8]uint32{1, 4, 1, 0, 2} // one bucket and four symbols; the bucket begins with the first, which the second follows
	file.Import = elf.Rela64{Off: uint64(unsafe.Offsetof(file.Syscall)), Info: elf.R_INFO(3, uint32(elf.R_X86_64_GLOB_DAT))}
	file.Statx = [...]byte{
		0x4d, 0x89, 0xc1, // mov r9, r8
		0x49, 0x89, 0xc8, // mov r8, rcx
		0x89, 0xd1, // mov ecx, edx
		0x81, 0xe1, 0xff, 0xf7, 0xff, 0xff, // and ecx, ~AT_NO_AUTOMOUNT
		0x48, 0x89, 0xf2, // mov rdx, rsi
		0x48, 0x89, 0xfe, // mov rsi, rdi
		0xbf, 0x4c, 0x01, 0x00, 0x00, // mov edi, SYS_statx
		0x90,                               // nop
		0xff, 0x25, 0x00, 0x00, 0x00, 0x00, // jmp [file.Syscall], which comes next
	}
	file.Setsid = [32]byte{
		0x50,                         // push rax, to align the stack
		0xbf, 0x70, 0x00, 0x00, 0x00, // mov edi, SYS_setsid
		0xff, 0x15, 0xec, 0xff, 0xff, 0xff, // call [file.Syscall], 20 bytes back
		0x59,       // pop rcx
		0x85, 0xc0, // test eax, eax
		0x75, 0x07, // jnz to ret
		0xb8, 0x27, 0x00, 0x00, 0x00, // mov eax, SYS_getpid
		0x0f, 0x05, // syscall
		0xc3, // ret
	}
	b, _ := binary.Append(nil, binary.LittleEndian, file) // Its size is fixed.
	return b
}
