// Usage: node bundle.mjs FOLDER. Bundles the console into FOLDER/dist, with FOLDER/node_modules.
import { copyFile, readdir, readFile, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";

const source = path.dirname(fileURLToPath(import.meta.url));
const folder = path.resolve(process.argv[2]);
const packages = path.join(folder, "node_modules");
const dist = path.join(folder, "dist");
const esbuild = createRequire(packages)("esbuild");

async function noticeOf(name) {
  const root = path.join(packages, name);
  const { version, license } = JSON.parse(await readFile(path.join(root, "package.json"), "utf8"));
  const file = (await readdir(root)).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} has no licence file, so it cannot be bundled`);
  const text = await readFile(path.join(root, file), "utf8");
  return `${"=".repeat(80)}\n${name} ${version} (${license})\n\n${text.trim()}\n`;
}

async function noticesOf(inputs) {
  const names = inputs.flatMap(
    (input) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(input)?.[1] ?? [],
  );
  const notices = await Promise.all([...new Set(names)].sort().map(noticeOf));
  return ["Varve's web console includes these packages.\n", ...notices].join("\n");
}

const { metafile } = await esbuild.build({
  absWorkingDir: source,
  entryPoints: ["src/main.ts", "styles/main.css"],
  entryNames: "console",
  assetNames: "[name]",
  outdir: dist,
  nodePaths: [packages],
  tsconfigRaw: {}, // tsconfig.json finds packages in build/, which need not be FOLDER
  loader: { ".woff2": "file" },
  target: "es2022",
  format: "esm",
  bundle: true,
  minify: true,
  metafile: true,
  logLevel: "warning",
});
await writeFile(
  path.join(dist, "THIRD-PARTY-NOTICES.txt"),
  await noticesOf(Object.keys(metafile.inputs)),
);
for (const file of ["index.html", "icon.svg"])
  await copyFile(path.join(source, file), path.join(dist, file));
