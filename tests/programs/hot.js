// Prints its pid, then spins in JavaScript for a second of CPU time.
function hotLoop(seed) {
  for (let i = 0; i < 1e6; i++) seed = (seed * 31 + i) | 0;
  return seed;
}

console.log(process.pid);
let seed = 1;
while (process.cpuUsage().user < 1e6) seed = hotLoop(seed);
