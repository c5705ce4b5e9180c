// The table of secret names and the table of token formats. docs/redaction.md describes how they are applied.

/** Turns "a b" into the pattern source "(?:a|b)". */
export const joinAlternatives = (words: string): string => `(?:${words.trim().split(/\s+/).join("|")})`;

export const PASSWORD = joinAlternatives("password passwd passphrase secret");
export const CREDENTIAL = joinAlternatives(`token credentials? authorization cookie mnemonic device_code code_verifier
  client_assertion`);
export const ABBREVIATION = joinAlternatives("auth bearer jwt pass pat pin pwd? sig");
const KEY_PURPOSE = joinAlternatives(`api access secret private signing encryption master license auth account
  subscription`);
const PUBLIC_PURPOSE = joinAlternatives(`page next progress continuation pagination sync resume max no has use
  idempotency sort partition project space issue public`);
const DESCRIPTOR = joinAlternatives(`id name file path dir ur[il] arn ref endpoint type format count length limit at in
  ttl env header method mode policy prompt label hint field error pattern prefix required enabled address symbol version
  expir[a-z]+ date time changed created updated reset strength attempt`);

/** Each pattern is matched against a name in snake_case. The first match gives the kind of the name. */
export const SECRET_NAMES = Object.entries({
  // Never a secret: page_token, token_type, pwd.
  public: `(?:^|_)${PUBLIC_PURPOSE}_?(?:token|key|auth|password)$|_${DESCRIPTOR}s?$|^pwd$`,
  // Always a secret: db_password_root, access_token, api_key2.
  secret: `${PASSWORD}(?:_|\\d*$)|(?:${CREDENTIAL}|${KEY_PURPOSE}_?key|_pass|_pwd)(?:_?\\d+)?$`,
  // A secret in configuration, and in traffic if the value contains a digit: auth, pin, api_key_prod.
  ambiguous: `(?:^|_)${ABBREVIATION}(?:_?\\d+)?$|api_key_`,
  // A secret in configuration, but in traffic usually a map key or a function signature: stripe_key, ci_token_prod.
  configured: "(?:key|signature)(?:_?\\d+)?$|token_",
}).map(([kind, source]) => ({ kind, pattern: new RegExp(source) }));

/** Names whose values look generated but are public: git_sha, project_id, npm_config_cache. */
export const PUBLIC_SETTING_NAME = new RegExp(
  `(?:^|_)${joinAlternatives(`${DESCRIPTOR} sha commit hash digest user(?:name|_agent)? model region
  host(?:name)? project org owner repo(?:sitory)? branch tag bucket database db dataset table cluster workspace tenant
  team domain home root options opts origin referer trace(?:parent|state) baggage`)}s?$|^(?:npm|xdg|vscode|ssh|sec)_`,
);

/** Each row is a prefix and the remainder of a token. Every repetition is bounded, so a search takes linear time. */
export const TOKEN_FORMATS = [
  [/(?<![a-z]{2})sk-/, /(?:ant|proj|svcacct|admin|or)-[\w-]{20,512}|[A-Za-z\d]{32,512}/], // sk-ant-…, not task-…
  // Alphanumeric (ghp_…), base64url (xoxb-…) and base64 (sk_live_…) remainders.
  [/gh[pousr]_|npm_|hf_|gsk_|lin_api_|ntn_|shp(?:at|ca|pa|ss)_|whsec_|cf(?:k|ut|at)_/, /[A-Za-z\d]{30,255}/],
  [/github_pat_|dckr_pat_|glpat-|xox[abeoprs]-|xapp-|tskey-|glsa_|hv[sbr]\.|figd_/, /(?=.{0,64}[\dA-Z])[\w-]{20,512}/],
  [/[sr]k_(?:live|test)_|vc[piark]_|glc_|ops_(?=ey)/, /[A-Za-z\d+/]{20,2048}={0,2}/],
  [/SG\./, /[\w-]{22}\.[\w-]{43}/], // SendGrid: SG.ID.SECRET
  // AWS (AKIA…), Google (AIza…) and Databricks (dapi…), except inside base64 data.
  [/(?<![A-Za-z\d+/]{6})(?:AKIA|ASIA|AIza|dapi)/, /(?:[A-Z\d]{16}|(?<=a)[\w-]{35}|(?<=i)[a-f\d]{32})(?![\w+/-])/],
  [/(?<![A-Za-z\d-]{6})eyJ/, /[\w-]{8,2048}\.[\w-]{8,16384}\.[\w-]{8,2048}/], // JWT: eyJHEADER.CLAIMS.SIGNATURE
] as const;

/** From "BEGIN RSA PRIVATE KEY-----" to the footer, or to the end of the text. */
export const PEM_KEY = /BEGIN [A-Z ]{0,16}PRIVATE KEY(?: BLOCK)?-----(?:(?!-----).){0,16384}/gs;
/** A header followed by a full line of base64, unlike `const HEADER = "-----BEGIN PRIVATE KEY-----"`. */
export const PEM_BODY = /-----.{0,300}?[A-Za-z\d+/]{60}/s;
/** One line of the key, such as MIIEvQIBADANBg, but not a word such as "logLevel" or INFO between the lines. */
export const PEM_LINE =
  /(?<![\w+/])(?![A-Za-z][a-z]*(?:[A-Z][a-z]{3,})*"|[a-z\d/]+\b["\s]|[A-Z]+\s)[A-Za-z\d+/]{6,}={0,2}(?![\w+/=:.])/g;
