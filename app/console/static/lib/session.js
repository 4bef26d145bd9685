// Who is signed in, and where their key is kept.

const STORED_AS = "perdure.key";
const ROLES = ["viewer", "reviewer", "approver", "operator"];

/** A tab acts under the key whose name it shows, whatever another tab stores meanwhile. */
export const session = { me: null, key: null };

export const may = (role) => ROLES.indexOf(session.me.role) >= ROLES.indexOf(role);

export const savedKey = () => sessionStorage.getItem(STORED_AS) ?? localStorage.getItem(STORED_AS);

export function saveKey(key, beyondThisTab) {
  forgetKey();
  (beyondThisTab ? localStorage : sessionStorage).setItem(STORED_AS, key);
}

export function forgetKey() {
  sessionStorage.removeItem(STORED_AS);
  localStorage.removeItem(STORED_AS);
}
