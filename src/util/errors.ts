/** An argument or an input file is wrong. The command line exits with status 2. */
export class UsageError extends Error {}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

const FILE_ERROR_MESSAGES: Record<string, string> = {
  ENOENT: "there is no such file or directory. Check the path.",
  EISDIR: "it is a directory. Name a file.",
  EACCES: "permission is denied. Check its owner and mode, or use another path.",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8. Save it in that encoding.",
};

/** The cause of a file error, and what to do about it. */
export function describeFileError(error: unknown): string {
  return FILE_ERROR_MESSAGES[(error as NodeJS.ErrnoException).code ?? ""] ?? getErrorMessage(error);
}
