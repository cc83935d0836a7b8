// Usage: node owners.js BEFORE AFTER
// Writes two snapshots of a heap in which the shortest paths are not the owners.
const v8 = require('node:v8');

class Socket {}
class Session {
  history = new Array(1000).fill(0.5);
}
class Rule {}

{
  const sockets = Array.from({ length: 50 }, () => new Socket());
  const rules = Array.from({ length: 500 }, () => new Rule());
  globalThis.sessions = new WeakMap(sockets.map((socket) => [socket, new Session()]));
  globalThis.app = { network: { pool: { sockets }, firewall: { rules } }, leaked: [] };
}

const [before, after] = process.argv.slice(2);
setTimeout(() => v8.writeHeapSnapshot(before));
setTimeout(() => {
  globalThis.activeRules = app.network.firewall.rules;
  app.leaked.push(new Rule(), new Rule());
});
setTimeout(() => v8.writeHeapSnapshot(after));
