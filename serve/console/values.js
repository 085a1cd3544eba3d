// Reading what was typed into a form. A bad value is refused as the service would, as `field: cause`, in plain words.

const MAX_USD = 1_000_000;
const MAX_COUNT = 100_000;

const typed = (values, name) => values[name].normalize("NFKC").trim();

function refuse(name, cause) {
  throw new Error(`${name}: ${cause}`);
}

export const required = (values, name, what) => (values[name].trim() ? values[name] : refuse(name, `needs ${what}`));
export const words = (values, name) => required(values, name, "some text");

/** As a string, or null if it is empty. A decimal comma is taken, unless it could be one for thousands. */
export function dollars(values, name) {
  if (!typed(values, name)) return null;
  const amount = typed(values, name).replace(/^\$\s*|\s*\$$/g, "").replace(/^(\d*),(\d\d?)$|^(0),(\d+)$/, "$1$3.$2$4");
  if (!/^(\d+\.?|\d*\.\d{1,9})$/.test(amount)) refuse(name, "should be an amount in dollars, such as 0.50");
  return amount > MAX_USD ? refuse(name, `should be at most $${MAX_USD.toLocaleString("en-US")}`) : amount;
}

export function wholeNumber(values, name, least = 0) {
  const number = typed(values, name);
  if (!/^\d*$/.test(number) || number < least || number > MAX_COUNT) refuse(name, `should be a whole number, from ${least} to ${MAX_COUNT.toLocaleString("en-US")}`);
  return Number(number);
}
