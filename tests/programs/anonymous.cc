// Spins in a template in an anonymous namespace, then in a function with a Rust v0 name.
#include "spin.h"

namespace
{
template <typename T> struct Mill {
	FRAME static void grind(T ms)
	{
		SPIN(ms);
	}
};
} // namespace

FRAME void rust_named() __asm__("_RNvNtCs1234_7mycrate6engine4turn");

void rust_named()
{
	SPIN(150);
}

int main()
{
	Mill<long>::grind(150);
	rust_named();
}
