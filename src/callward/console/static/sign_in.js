// Signs in with the token in the printed link, and takes it out of the address bar.

function signIn() {
  const token = location.hash.slice(1);
  if (!token || location.pathname !== "/") return;
  history.replaceState(null, "", "/");
  const form = document.querySelector("form");
  form.token.value = token;
  form.submit();
}

addEventListener("hashchange", signIn);
signIn();
