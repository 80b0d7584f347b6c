// The standard library's locks, each waited on for about 200 ms.
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "spin.h"

namespace bank
{

std::mutex ledger;
std::condition_variable changed;
bool is_done;

FRAME void transfer(std::shared_mutex &rates)
{
	std::shared_lock reading(rates);
	std::unique_lock held(ledger);

	changed.wait(held, [] { return is_done; });
}

} // namespace bank

int main()
{
	const std::chrono::milliseconds pause(200);
	std::shared_mutex rates;

	rates.lock();
	bank::ledger.lock();

	std::thread teller(bank::transfer, std::ref(rates));

	std::this_thread::sleep_for(pause);
	rates.unlock();
	std::this_thread::sleep_for(pause);
	bank::ledger.unlock();
	std::this_thread::sleep_for(pause);
	bank::ledger.lock();
	bank::is_done = true;
	bank::ledger.unlock();
	bank::changed.notify_one();
	teller.join();
}
