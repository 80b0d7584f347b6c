// Prints its pid, then computes for as many milliseconds of CPU time as it is told.
const shapes = Array.from({ length: 64 }, (_, i) => ({ [`key${i}`]: 0, value: i }));

function leaf(seed) {
  return (seed * 31 + 7) | 0;
}

// Objects of so many shapes take it to a builtin that makes no frame.
function lookUp(seed) {
  return seed + shapes[seed & 63].value;
}

function middle(seed) {
  return leaf(seed) + lookUp(seed) + 1;
}

function outer(seed) {
  for (let i = 0; i < 1e5; i++) seed = middle(seed) | 0;
  return seed;
}

function work(microseconds) {
  for (let seed = 1; process.cpuUsage().user < microseconds; ) seed = outer(seed);
}

console.log(process.pid);
work(1000 * process.argv[2]);
