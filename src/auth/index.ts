export { fileStore, loginFolder } from "./file-store.ts";
export type { Login, LoginSettings, MachineGrant, OAuthClient, Secret } from "./login.ts";
export { type LogInOptions, logIn, logOut } from "./login-commands.ts";
export { type LoopbackLoginOptions, loopbackLogin } from "./loopback-login.ts";
export type { AuthOptions, Browser, BrowserSession, LoginStore } from "./options.ts";
