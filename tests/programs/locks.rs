// The standard library's locks, each waited on for about 200 ms.
use std::sync::{Condvar, Mutex, RwLock};
use std::thread;
use std::time::Duration;

static LEDGER: Mutex<bool> = Mutex::new(false);
static CHANGED: Condvar = Condvar::new();

#[inline(never)]
fn transfer(rates: &RwLock<()>) {
    let _reading = rates.read().unwrap();
    drop(CHANGED.wait_while(LEDGER.lock().unwrap(), |is_done| !*is_done));
}

fn main() {
    let pause = Duration::from_millis(200);
    let rates = RwLock::new(());
    thread::scope(|scope| {
        let writing = rates.write().unwrap();
        let held = LEDGER.lock().unwrap();
        scope.spawn(|| transfer(&rates));
        thread::sleep(pause);
        drop(writing);
        thread::sleep(pause);
        drop(held);
        thread::sleep(pause);
        *LEDGER.lock().unwrap() = true;
        CHANGED.notify_one();
    });
}
