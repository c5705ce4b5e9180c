import type { Command } from "commander";
import { logOut } from "../../auth/login-commands.ts";
import { escapeToLine } from "../../util/text.ts";
import { addLoginFlags, type LoginFlags, withLoginContext } from "../login-context.ts";
import { addExamples } from "../options.ts";
import { writeStderr } from "../terminal.ts";

export function registerCommand(program: Command): void {
  const command = program
    .command("logout")
    .description("Revoke the login to a server, and delete it from this machine.");
  addLoginFlags(command).action((flags: LoginFlags) =>
    withLoginContext(flags, async (name, url, context) => {
      const hadLogin = await logOut(url, context);
      writeStderr(escapeToLine(hadLogin ? `Logged out of ${name}.` : `There was no login to ${name}.`));
    }),
  );
  addExamples(command, "erawire logout -s https://mcp.example.com/mcp");
}
