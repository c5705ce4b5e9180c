// Base64 files in each format that the Messages API accepts. Only their headers and trailers are valid.
const encodeBase64 = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part, "latin1"))).toString("base64");

function encodeInteger(value, byteCount, byteOrder) {
  const bytes = Buffer.alloc(byteCount);
  bytes[`writeUInt${byteOrder}`](value, 0, byteCount);
  return bytes;
}

const PADDING = "\0".repeat(32);

export const createPng = (width = 1, height = 1, body = PADDING) =>
  encodeBase64(
    "\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    encodeInteger(width, 4, "BE"),
    encodeInteger(height, 4, "BE"),
    body,
    "IEND\xaeB`\x82",
  );

export const createGif = (width = 1, height = 1) =>
  encodeBase64("GIF89a", encodeInteger(width, 2, "LE"), encodeInteger(height, 2, "LE"), PADDING, ";");

export const createJpeg = (width = 1, height = 1) =>
  encodeBase64(
    "\xff\xd8\xff\xe0\0\x07JFIF\0\xff\xc0\0\x11\x08",
    encodeInteger(height, 2, "BE"),
    encodeInteger(width, 2, "BE"),
    PADDING,
    "\xff\xd9",
  );

export const createWebp = (width = 1, height = 1) =>
  encodeBase64(
    "RIFF\x16\0\0\0WEBPVP8X\n\0\0\0\0\0\0\0",
    encodeInteger(width - 1, 3, "LE"),
    encodeInteger(height - 1, 3, "LE"),
  );

export const createPdf = (pageCount = 1, trailer = "") =>
  encodeBase64(
    `%PDF-1.4\n<</Type /Pages /Count ${pageCount}>>\n${"<</Type /Page>>\n".repeat(pageCount)}trailer <<${trailer}>>\n%%EOF\n`,
  );
