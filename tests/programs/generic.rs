//! Spins in a generic function.
mod engine {
    #[inline(never)]
    pub fn churn<T: Copy>(value: T, turns: u64) {
        for _ in 0..turns {
            unsafe { std::ptr::read_volatile(&value) };
        }
    }
}

fn main() {
    engine::churn(7u32, 1_000_000_000);
    println!("done"); // keeps the call above from being a tail call
}
