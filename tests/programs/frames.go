// Prints what its runtime says of every few bytes of its code, as addr2line -a -f -i would. With an
// argument, it prints the same for the calls of a real stack.
package main

import (
	"bufio"
	"debug/elf"
	"fmt"
	"os"
	"reflect"
	"runtime"
)

var out = bufio.NewWriter(os.Stdout)
var stack [32]uintptr
var depth int

//go:noinline
func record() { depth = runtime.Callers(2, stack[:]) }

func inner() { record() } // @inner

func generic[T any](T) { inner() } // @generic

type machine struct{ turns int }

func (m *machine) turn() { generic(m.turns) } // @turn

//go:noinline
func drive(m *machine) {
	m.turn() // @drive
}

// Returns what the loader has added to each address.
func bias() uintptr {
	file, _ := elf.Open("/proc/self/exe")
	auxv, _ := os.ReadFile("/proc/self/auxv")
	const entryKey = 9
	for ; file.ByteOrder.Uint64(auxv) != entryKey; auxv = auxv[16:] {
	}
	return uintptr(file.ByteOrder.Uint64(auxv[8:]) - file.Entry)
}

func show(frame runtime.Frame) {
	fmt.Fprintf(out, "%s\n%s:%d\n", frame.Function, frame.File, frame.Line)
}

func showStack(bias uintptr) {
	frames := runtime.CallersFrames(stack[:depth])
	for isInlined, more := false, true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !isInlined {
			fmt.Fprintf(out, "%#x\n", frame.PC-bias)
		}
		show(frame)
		isInlined = frame.Func == nil
	}
}

func showAll(bias uintptr) {
	const step = 7
	pc := reflect.ValueOf(drive).Pointer()
	for runtime.FuncForPC(pc-step) != nil {
		pc -= step
	}
	for ; runtime.FuncForPC(pc) != nil; pc += step {
		// The runtime steps back by one unless that is a function's first byte. The address after
		// it makes the runtime give the inlined calls.
		frames := runtime.CallersFrames([]uintptr{pc + 1, 0})
		frame, more := frames.Next()
		if frame.PC != pc || frame.Line <= 0 {
			continue
		}
		fmt.Fprintf(out, "%#x\n", pc-bias)
		for show(frame); more; show(frame) {
			frame, more = frames.Next()
		}
	}
}

func main() {
	drive(&machine{}) // @main
	if len(os.Args) > 1 {
		showStack(bias())
	} else {
		showAll(bias())
	}
	out.Flush()
}
