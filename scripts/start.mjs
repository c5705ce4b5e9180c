// `npm start` runs the demo, and `npm start -- ARGS` the command line.
if (process.argv.length === 2) process.argv.push("demo");
await import("../dist/cli.cjs");
