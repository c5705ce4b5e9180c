// The 2 MB result of the distant server: search results as JSON text, which compress about as well as a real API's.

const DOCUMENT_BYTES = 2_000_000;
const WORDS =
  `add allow api auth build cache change check client config crash data default delete deploy docs empty error
  event fail field file fix header import index install invalid limit list load log login memory merge missing network
  option page parse path query release remove request retry schema search server slow test timeout token update user
  when with without after before on in for the`.split(/\s+/);

/** Returns the same text in every process, so that the caller can compare the whole result. */
export function createDocument() {
  // Park and Miller's minimal standard generator.
  let seed = 1;
  function getRandomInteger(limit) {
    seed = (seed * 16807) % 2147483647;
    return seed % limit;
  }
  const pickWords = (wordCount) => Array.from({ length: wordCount }, () => WORDS[getRandomInteger(WORDS.length)]);

  const lines = [];
  for (let byteCount = 0; byteCount < DOCUMENT_BYTES; byteCount += lines.at(-1).length + 1) {
    const number = lines.length + 1;
    const login = `user${getRandomInteger(200)}`;
    const issue = {
      number,
      url: `https://api.example.com/repos/example/project/issues/${number}`,
      title: pickWords(4 + getRandomInteger(6)).join(" "),
      state: getRandomInteger(3) === 0 ? "open" : "closed",
      labels: pickWords(getRandomInteger(3)),
      author: { login, url: `https://api.example.com/users/${login}`, type: "User" },
      assignee: null,
      milestone: null,
      isLocked: false,
      commentCount: getRandomInteger(20),
      commentsUrl: `https://api.example.com/repos/example/project/issues/${number}/comments`,
      createdAt: new Date(Date.UTC(2026, 0, 1, number, getRandomInteger(60), getRandomInteger(60))).toISOString(),
    };
    lines.push(JSON.stringify(issue));
  }
  return lines.join("\n");
}
