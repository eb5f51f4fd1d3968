// The difference between two texts, word by word.

// Guessed: past this many pairs of words, the changed middle is shown as replaced whole.
const MOST_PAIRS = 4_000_000;
// Words, runs of spaces, and single characters of anything else. Chinese has no spaces to cut at.
const TOKEN = /\p{Script=Han}|(?:(?!\p{Script=Han})[\p{L}\p{N}\p{M}])+|\s+|[^]/gu;

/** Runs of `{ kind, text }`. The kind is "same", "del" or "ins". */
export function diff(before, after) {
  const [a, b] = [before, after].map((text) => text.match(TOKEN) ?? []);
  const shorter = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;

  const runs = [];
  const emit = (kind, text) => {
    if (runs.at(-1)?.kind === kind) runs.at(-1).text += text;
    else if (text) runs.push({ kind, text });
  };
  emit("same", a.slice(0, head).join(""));
  align(a.slice(head, a.length - tail), b.slice(head, b.length - tail), emit);
  emit("same", a.slice(a.length - tail).join(""));
  return runs;
}

/** Follows a longest common subsequence. A lone space between two changes is part of them. */
function align(a, b, emit) {
  let [removed, added, i, j] = ["", "", 0, 0];
  if (a.length * b.length <= MOST_PAIRS) {
    const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
    for (let x = a.length - 1; x >= 0; x--) {
      for (let y = b.length - 1; y >= 0; y--) {
        common[x][y] =
          a[x] === b[y] ? common[x + 1][y + 1] + 1 : Math.max(common[x + 1][y], common[x][y + 1]);
      }
    }
    while (i < a.length && j < b.length) {
      if (a[i] !== b[j]) {
        if (common[i + 1][j] >= common[i][j + 1]) removed += a[i++];
        else added += b[j++];
      } else if (a[i] === " " && removed && added && a[i + 1] !== b[j + 1]) {
        removed += a[i++];
        added += b[j++];
      } else {
        emit("del", removed);
        emit("ins", added);
        emit("same", a[i++]);
        [removed, added] = ["", ""];
        j++;
      }
    }
  }
  emit("del", removed + a.slice(i).join(""));
  emit("ins", added + b.slice(j).join(""));
}
