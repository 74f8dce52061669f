// The vDSO is a small library that the kernel maps into every process, so that reading a clock
// takes no system call. A write to it gives that one process a private copy.

package agent

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// jumpSize is the length of the instruction that leads from a function's start to its replacement.
const jumpSize = 5

// patch is code, and its distance from the start of the vDSO.
type patch struct {
	at   uint64
	code []byte
}

// splits reports whether a thread at a position would go on in the middle of a new instruction.
func (p patch) splits(position uint64) bool {
	return p.at < position && position < p.at+uint64(len(p.code))
}

// clockShift is the patches that shift a clock, and those that put it right. The first to apply is the new code.
type clockShift struct{ apply, undo []patch }

func (s clockShift) covers(position uint64) bool { return s.apply[0].splits(position) }

// newClockShift reads this process's vDSO, which is the same as that of any other on the node.
func newClockShift(offset time.Duration, until time.Time) (shift clockShift, err error) {
	image, err := ownVDSO()
	if err != nil {
		return shift, err
	}
	var header elf.Header64
	_, noHeader := binary.Decode(image, binary.NativeEndian, &header)
	library, err := elf.NewFile(bytes.NewReader(image))
	if err := errors.Join(err, noHeader); err != nil {
		return shift, fmt.Errorf("read the vDSO: %w", err)
	}
	symbols, err := library.DynamicSymbols()
	// The code takes the place of the section headers, which no running program reads.
	code, starts := clockCode(offset, until)
	if err != nil || len(code) > int(header.Shnum*header.Shentsize) {
		return shift, errors.Join(fmt.Errorf("%w: this kernel's vDSO has no room for a shifted clock", errMisses), err)
	}
	shift.apply = []patch{{header.Shoff, code}}
	for name, start := range starts {
		i := slices.IndexFunc(symbols, func(symbol elf.Symbol) bool { return symbol.Name == name && symbol.Size >= jumpSize })
		if i < 0 {
			return shift, fmt.Errorf("%w: this kernel's vDSO has no function %s", errMisses, name)
		}
		at := symbols[i].Value
		jump := binary.LittleEndian.AppendUint32([]byte{0xe9}, uint32(header.Shoff+uint64(start)-at-jumpSize))
		shift.apply, shift.undo = append(shift.apply, patch{at, jump}), append(shift.undo, patch{at, image[at : at+jumpSize]})
	}
	return shift, nil
}

// clockCode returns the machine code of the three functions that read the wall clock, and where
// each starts. They ask the kernel, and add the offset to any time before until. So the fault ends
// even if nobody is left to undo it.
func clockCode(offset time.Duration, until time.Time) (code []byte, starts map[string]int) {
	add := func(instructions ...byte) { code = append(code, instructions...) }
	loadRCX := func(value int64) { code = binary.LittleEndian.AppendUint64(append(code, 0x48, 0xb9), uint64(value)) }
	askKernel := func(number byte) { add(0xb8, number, 0, 0, 0, 0x0f, 0x05) }
	// toShift adds a jump or a call to the start of the code.
	toShift := func(opcode ...byte) {
		add(opcode...)
		code = binary.LittleEndian.AppendUint32(code, uint32(-len(code)-4))
	}

	// The code starts with the part that shifts the seconds at which rdi points.
	loadRCX(until.Unix() + 1)
	add(0x48, 0x39, 0x0f) // cmp [rdi], rcx
	add(0x7d, 13)         // jge to the ret
	loadRCX(int64(offset / time.Second))
	add(0x48, 0x01, 0x0f) // add [rdi], rcx
	add(0xc3)             // ret

	starts = map[string]int{"__vdso_clock_gettime": len(code)}
	askKernel(unix.SYS_CLOCK_GETTIME)
	add(0x48, 0x87, 0xf7)                       // xchg rdi, rsi
	add(0x83, 0xfe, unix.CLOCK_REALTIME)        // cmp esi, CLOCK_REALTIME
	toShift(0x0f, 0x84)                         // je
	add(0x83, 0xfe, unix.CLOCK_REALTIME_COARSE) // cmp esi, CLOCK_REALTIME_COARSE
	toShift(0x0f, 0x84)                         // je
	add(0xc3)                                   // ret

	starts["__vdso_gettimeofday"] = len(code)
	askKernel(unix.SYS_GETTIMEOFDAY)
	add(0x48, 0x85, 0xff) // test rdi, rdi
	toShift(0x0f, 0x85)   // jnz
	add(0xc3)             // ret

	starts["__vdso_time"] = len(code)
	add(0x57, 0x57)       // push rdi, and make room for the seconds
	add(0x48, 0x89, 0xe7) // mov rdi, rsp
	askKernel(unix.SYS_TIME)
	toShift(0xe8)         // call
	add(0x58, 0x5f)       // pop rax; pop rdi
	add(0x48, 0x85, 0xff) // test rdi, rdi
	add(0x74, 3)          // jz to the ret
	add(0x48, 0x89, 0x07) // mov [rdi], rax
	add(0xc3)             // ret
	return code, starts
}

func findVDSO(process procfs.Proc) (start, end uint64, ok bool) {
	maps, _ := process.ProcMaps()
	if i := slices.IndexFunc(maps, func(m *procfs.ProcMap) bool { return m.Pathname == "[vdso]" }); i >= 0 {
		return uint64(maps[i].StartAddr), uint64(maps[i].EndAddr), true
	}
	return 0, 0, false
}

func ownVDSO() ([]byte, error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	start, end, ok := findVDSO(self)
	if !ok {
		return nil, fmt.Errorf("%w: this kernel has no vDSO", errMisses)
	}
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil, err
	}
	image := make([]byte, end-start)
	_, err = memory.ReadAt(image, int64(start))
	return image, errors.Join(err, memory.Close())
}
