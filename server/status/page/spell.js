// Spells figures for people.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => whole.format(n);
export const roughly = (n) => short.format(n);
export const rate = (perSecond) => `${roughly(perSecond)}/s`;
export const percent = (share) => `${Math.round(100 * share)}%`;

export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${Number((n / 1024 ** power).toPrecision(3))} ${units[power]}`;
}

export const lag = (n, unit) => (unit === "bytes" ? bytes(n) : `${count(n)} ${unit}`);

// eventTime has no zone, like the column that it comes from.
export const eventTime = (time) => (time ? new Date(time).toISOString().slice(0, 19).replace("T", " ") : "none");

export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

export function age(time, now) {
  const seconds = Math.max(0, Math.round((now - new Date(time)) / 1000));
  if (seconds < 120) return `${seconds} s ago`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min ago`;
  return `${Math.round(seconds / 3600)} h ago`;
}
