// Everyday JavaScript: JSON, regular expressions, sorting and compression. Usage: job.js ROUNDS
const zlib = require("zlib");

function oneRound(seed) {
  const orders = Array.from({ length: 20000 }, (_, id) => ({
    id,
    customer: `customer${(id * 7919 + seed) % 500}`,
    price: Math.abs(Math.sin(id + seed)),
  }));
  const text = JSON.stringify(orders);
  const byPrice = JSON.parse(text).sort((a, b) => a.price - b.price);
  const customers = new Set(text.match(/customer\d+/g));
  return byPrice.length + customers.size + zlib.deflateSync(text, { level: 1 }).length;
}

for (let seed = 0; seed < Number(process.argv[2]); seed++) oneRound(seed);
