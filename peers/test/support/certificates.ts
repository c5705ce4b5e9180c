import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Writes a private CA to `directory`, with a certificate that it signed for 127.0.0.1 and one for a client. */
export function createCertificates(directory: string) {
  function createCertificate(name: string, extraArgs: string) {
    const keyArgs = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const args = `req -x509 -days 2 ${keyArgs} -out ${name}.pem -subj /CN=${name} ${extraArgs}`;
    execFileSync("openssl", args.split(" "), { cwd: directory, stdio: "pipe" });
  }
  const leafArgs = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
  createCertificate("ca", "-addext keyUsage=keyCertSign");
  createCertificate("server", `${leafArgs} -addext subjectAltName=IP:127.0.0.1`);
  createCertificate("client", leafArgs);

  const paths = {
    ca: join(directory, "ca.pem"),
    cert: join(directory, "client.pem"),
    key: join(directory, "client.key"),
  };
  const readPem = (path: string) => readFileSync(path, "utf8");
  return { paths, ca: readPem(paths.ca), cert: readPem(paths.cert), key: readPem(paths.key) };
}
