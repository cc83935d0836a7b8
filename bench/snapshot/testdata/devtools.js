// Usage: node devtools.js FILE OUT
// Loads a snapshot in Chrome DevTools' own worker, and writes "ID RETAINED" to OUT
// for each node.
const fs = require('node:fs');
const path = require('node:path');
const { on, once } = require('node:events');
const { Worker, MessageChannel } = require('node:worker_threads');

const [snapshotPath, outputPath] = process.argv.slice(2);
const workerPath = path.resolve(fs.globSync('node_modules/chrome-devtools-mcp/**/devtools-heap-snapshot-worker.js')[0]);

async function startWorker() {
  const worker = new Worker(workerPath);
  await once(worker, 'message');
  const replies = on(worker, 'message');
  return async (request, ports) => {
    worker.postMessage({ callId: 1, ...request }, ports);
    for (;;) {
      const [reply] = (await replies.next()).value;
      if (reply.error) throw new Error(reply.error);
      if (reply.callId) return reply.result;
    }
  };
}

async function main() {
  const text = fs.readFileSync(snapshotPath, 'utf8');
  const [primary, secondary] = await Promise.all([startWorker(), startWorker()]);
  const { port1, port2 } = new MessageChannel();
  const [loaderID, snapshotID] = [1, 2];
  await secondary({ disposition: 'setupForSecondaryInit', objectId: 1 }, [port2]);
  await primary({ disposition: 'createLoader', objectId: loaderID });
  await primary({ disposition: 'method', objectId: loaderID, methodName: 'write', methodArguments: [text] });
  await primary({ disposition: 'method', objectId: loaderID, methodName: 'close', methodArguments: [] });
  await primary({ disposition: 'factory', objectId: loaderID, methodName: 'buildSnapshot', methodArguments: [], newObjectId: snapshotID }, [port1]);
  const retained = await primary({ disposition: 'getter', objectId: snapshotID, methodName: 'retainedSizes' });

  const { nodes, snapshot: { meta: { node_fields: fields } } } = JSON.parse(text);
  const getID = (ordinal) => nodes[ordinal * fields.length + fields.indexOf('id')];
  fs.writeFileSync(outputPath, Array.from(retained, (size, ordinal) => `${getID(ordinal)} ${size}\n`).join(''));
  process.exit();
}
main();
