// Writes dist/: the library as one script and one style sheet, and the license of each package in them.
import { readFile, writeFile } from 'node:fs/promises';
import { build } from 'esbuild';

const { metafile } = await build({
  stdin: {
    contents: `export { default as flamegraph } from 'd3-flame-graph'; export { select } from 'd3-selection';`,
    resolveDir: import.meta.dirname,
  },
  bundle: true,
  minify: true,
  globalName: 'd3',
  outfile: 'dist/flamegraph.min.js',
  metafile: true,
});

const directories = new Set(Object.keys(metafile.inputs).flatMap((path) => path.match(/^node_modules\/[^/]+/) ?? []));
let licenses = '';
for (const directory of [...directories].sort()) {
  const { name, version } = JSON.parse(await readFile(`${directory}/package.json`));
  licenses += `${name} ${version}\n\n${(await readFile(`${directory}/LICENSE`, 'utf8')).trim()}\n\n\n`;
}
await writeFile('dist/LICENSES.txt', licenses.trimEnd() + '\n');
