// Runs a script on MicroPython with ulab, built as WebAssembly: node wasm.mjs FOLDER SCRIPT
// FOLDER becomes the root of its file system.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { loadMicroPython } from '@micropython/micropython-webassembly-pyscript/micropython.mjs';

const [folder, script] = process.argv.slice(2);
const url = fileURLToPath(import.meta.resolve('@micropython/micropython-webassembly-pyscript/micropython-ulab.wasm'));
const python = await loadMicroPython({ url, heapsize: 64 << 20, pystack: 16 << 10 });

for (const name of fs.readdirSync(folder, { recursive: true })) {
  const file = path.join(folder, name);
  if (fs.statSync(file).isDirectory()) python.FS.mkdirTree(`/${name}`);
  else python.FS.writeFile(`/${name}`, fs.readFileSync(file));
}
try {
  python.runPython(fs.readFileSync(script, 'utf8'));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
