import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const CLI_PATH = fileURLToPath(new URL("../../dist/cli.cjs", import.meta.url));

export interface CliOptions {
  /** The working directory, and the home directory unless `env` overrides it. Defaults to a new empty directory. */
  cwd?: string;
  env?: Record<string, string>;
  /** `runCli` sends this to stdin and closes it. */
  input?: string;
  /** The streams that report being a terminal, without color. */
  terminals?: ("stdout" | "stderr")[];
}

/** Creates a directory that contains `files`, and removes it when the current test ends. */
export function createTempDirectory(files: Record<string, string | Uint8Array> = {}) {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "erawire-")));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
  return directory;
}

/** Starts the built executable without this machine's keys, proxies and config files. Call this inside a test. */
export function startCli(args: string[], { cwd = createTempDirectory(), env, terminals = [] }: CliOptions = {}) {
  const { PATH, SystemRoot } = process.env;
  const nodeOptions = terminals.map(
    (name) => `--import=data:text/javascript,Object.assign(process.${name}, { isTTY: true, getColorDepth: () => 1 })`,
  );
  const child = spawn(process.execPath, [...nodeOptions, CLI_PATH, ...args], {
    cwd,
    env: { PATH, SystemRoot, HOME: cwd, USERPROFILE: cwd, ...env },
  });
  onTestFinished(() => void child.kill());

  const output = { stdout: "", stderr: "" };
  child.stdin.on("error", () => {});
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const done = new Promise<{ status: number | null; stdout: string; stderr: string }>((resolve) =>
    child.on("close", (status) => resolve({ status, ...output })),
  );

  /** Resolves once stdout or stderr matches `pattern`, and rejects if the process ends first. */
  function waitFor(pattern: RegExp) {
    return new Promise<RegExpExecArray>((resolve, reject) => {
      const checkOutput = () => {
        const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr);
        if (match) resolve(match);
      };
      child.stdout.on("data", checkOutput);
      child.stderr.on("data", checkOutput);
      checkOutput();
      done.then(() =>
        reject(new Error(`The process exited before its output matched ${pattern}:\n${output.stdout}${output.stderr}`)),
      );
    });
  }
  return { child, done, waitFor };
}

export function runCli(args: string[], options: CliOptions = {}) {
  const { child, done } = startCli(args, options);
  child.stdin.end(options.input);
  return done;
}
