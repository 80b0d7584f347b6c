// Usage: goroutines CPU_MS WORK...   A goroutine does each kind of work for that long.
package main

import (
	"os"
	"strconv"
	"syscall"
	"time"
)

var sink uint64

//go:noinline
func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func mix(seed uint64) uint64 {
	return seed / (seed&7 + 3) * 0x9e3779b97f4a7c15 // the line of mix
}

// It has no frame.
//
//go:noinline
func leaf(seed uint64) uint64 {
	return mix(seed) + 1 // the call of mix
}

// It is mostly prologue and epilogue.
//
//go:noinline
func middle(seed uint64) uint64 {
	return leaf(seed) + 1
}

//go:noinline
func calls() {
	for i := 0; i < 100000; i++ {
		sink = middle(sink)
	}
}

//go:noinline
func clock() {
	for i := 0; i < 10000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

var kept []byte

// The runtime takes pages for these on the system stack.
//
//go:noinline
func allocate() {
	for i := 0; i < 100; i++ {
		kept = make([]byte, 40000)
	}
}

//go:noinline
func descend(depth int) int {
	var locals [64]int
	if depth > 0 {
		locals[depth&63] = descend(depth - 1)
	}
	return locals[sink&63]
}

// Each new goroutine outgrows its stack.
//
//go:noinline
func grow() {
	done := make(chan int)
	go deepen(done)
	<-done
}

//go:noinline
func deepen(done chan int) {
	done <- descend(40)
}

//go:noinline
func signals() {
	for i := 0; i < 100; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGWINCH)
	}
}

//go:noinline
func nap() {
	syscall.Nanosleep(&syscall.Timespec{Nsec: 50e6}, nil)
}

//go:noinline
func spawn() {
	child, _ := os.StartProcess("/bin/true", []string{"true"}, &os.ProcAttr{})
	child.Wait()
}

var works = map[string]func(){
	"calls": calls, "clock": clock, "allocate": allocate, "grow": grow, "signals": signals,
	"spawn": spawn,
}

//go:noinline
func worker(names []string, each time.Duration, done chan bool) {
	nap()
	os.Stdout.WriteString("ready\n")
	for _, name := range names {
		for end := cpuTime() + each; cpuTime() < end; {
			works[name]()
		}
	}
	nap()
	done <- true
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	done := make(chan bool)
	go worker(os.Args[2:], time.Duration(milliseconds)*time.Millisecond, done)
	<-done
}
