// Adds calls into C, and back into Go, to goroutines.go.
package main

/*
#include <pthread.h>

extern void calledBack(int depth);

static __attribute__((noinline)) void spin_in_c(void)
{
	for (volatile int i = 0; i < 500000; i++)
		;
}

static __attribute__((noinline)) void call_back(int depth)
{
	calledBack(depth);
	__asm__ volatile("");
}

static void *foreign_thread(void *unused)
{
	call_back(0);
	return NULL;
}

static void run_foreign_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, foreign_thread, NULL);
	pthread_join(thread, NULL);
}
*/
import "C"

//go:noinline
func intoC() {
	C.spin_in_c()
}

//go:noinline
func throughC() {
	C.call_back(1)
}

//export calledBack
func calledBack(depth C.int) {
	if depth > 0 {
		C.call_back(depth - 1)
	} else {
		calls()
	}
}

func init() {
	works["c"] = intoC
	works["callback"] = throughC
	works["foreign"] = func() { C.run_foreign_thread() }
}
