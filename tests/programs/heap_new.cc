// Every kind of new, and exceptions through it. Also built as a library for a C program to load.
#include "spin.h"

#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

struct alignas(256) Aligned {
	char bytes[512];
};

extern "C" {

FRAME static void *keep(void *block)
{
	return block;
}

FRAME static void throw_and_catch()
{
	for (int i = 0; i < 1000; i++) {
		try {
			std::string text(100, 'x');
			throw std::runtime_error(text);
		} catch (const std::exception &) {
		}
	}
}

FRAME static void ask_too_much()
{
	size_t size = (size_t)keep((void *)(SIZE_MAX / 4));
	std::set_new_handler([] {
		announce("handler");
		std::set_new_handler(nullptr);
	});
	try {
		keep(new char[size]);
	} catch (const std::bad_alloc &) {
		announce("bad_alloc");
	}
	if (!keep(new (std::nothrow) char[size]))
		announce("null");
}

FRAME static void every_form()
{
	delete (long *)keep(new long);
	delete[](char *) keep(new char[30]);
	delete (Aligned *)keep(new Aligned);
	delete[](Aligned *) keep(new (std::nothrow) Aligned[3]);
	keep(new char[2001]);
	keep(new (std::nothrow) char[2002]);
	if ((uintptr_t)keep(new Aligned) % 256 || (uintptr_t)keep(new Aligned[2]) % 256)
		announce("misaligned");
}

FRAME static void fill_vector()
{
	std::vector<char> bytes(777777);
	keep(bytes.data());
}

void library_entry()
{
	fill_vector();
	std::thread(throw_and_catch).join();
	ask_too_much();
	every_form();
}
}

int main()
{
	library_entry();
}
