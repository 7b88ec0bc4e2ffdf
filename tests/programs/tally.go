// Works in two goroutines, and in the garbage collector, for as many seconds as its argument says.
package main

import (
	"os"
	"sort"
	"strconv"
	"time"
)

//go:noinline
func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2) // the recursion
}

//go:noinline
func count(end time.Time, done chan<- int) {
	total := 0
	for time.Now().Before(end) {
		total += fib(22)
	}
	done <- total
}

//go:noinline
func order(end time.Time, done chan<- int) {
	words := make([]string, 2000)
	for time.Now().Before(end) {
		for i := range words {
			words[i] = strconv.Itoa(i * 7919 % 10007)
		}
		sort.Strings(words)
	}
	done <- len(words)
}

func main() {
	seconds, _ := strconv.Atoi(os.Args[1])
	end := time.Now().Add(time.Duration(seconds) * time.Second)
	done := make(chan int)
	go count(end, done)
	go order(end, done)
	<-done
	<-done
}
