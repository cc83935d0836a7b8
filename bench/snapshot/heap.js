// Usage: node heap.js RECORDS FILE
// Fills the heap as a server might, writes a snapshot, and reports the time.
const fs = require('node:fs');
const v8 = require('node:v8');

class Account {
  constructor(i) {
    this.name = `account ${i}`;
    this.orders = [];
  }
}

class Order {
  constructor(i, account, previous) {
    this.account = account;
    this.previous = previous;
    this.lines = [{ sku: `sku-${i}`, price: i + 0.5 }];
    this.total = () => this.lines[0].price;
  }
}

const [records, file] = [Number(process.argv[2]), process.argv[3]];
const accounts = Array.from({ length: Math.ceil(records / 10) }, (_, i) => new Account(i));
globalThis.state = { accounts, byId: new Map(), last: null };
for (let i = 0; i < records; i++) {
  const account = accounts[(i * 7919) % accounts.length];
  state.last = new Order(i, account, state.last);
  account.orders.push(state.last);
  if (i % 3 === 0) state.byId.set(i, state.last);
}

const start = performance.now();
v8.writeHeapSnapshot(file);
const elapsed = performance.now() - start;

const header = Buffer.alloc(4096);
fs.readSync(fs.openSync(file), header);
const objects = Number(/"node_count":(\d+)/.exec(header)[1]);
console.log(`measurement: ${(elapsed * 1e6) / objects} ns an object`);
