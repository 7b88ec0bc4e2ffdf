// Leans on all that Go's runtime does with signals: faults, preemption, and its own profiler.
package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"syscall"
)

func fault(nowhere *int) (caught interface{}) {
	defer func() { caught = recover() }()
	return *nowhere
}

func digest(rounds int, results chan<- [32]byte) {
	var sum [32]byte
	for i := 0; i < rounds; i++ {
		sum = sha256.Sum256(append(make([]byte, 200), sum[:]...))
	}
	results <- sum
}

func main() {
	fmt.Println(pprof.StartCPUProfile(io.Discard))
	results := make(chan [32]byte)
	for i := 0; i < 50; i++ {
		go digest(10000, results)
	}
	for i := 0; i < 50; i++ {
		runtime.GC()
		fmt.Printf("%x %v\n", <-results, fault(nil))
	}
	pprof.StopCPUProfile()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	fmt.Println(syscall.Kill(os.Getpid(), syscall.SIGTERM), <-signals)
	fmt.Println(exec.Command("false").Run(), syscall.Setuid(os.Getuid()))
}
