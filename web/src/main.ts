import { put } from "./common/dom";
import { App } from "./shell/app";
import { Remembered } from "./shell/storage";
import { applyTheme } from "./shell/theme";
import { tokenPrompt } from "./shell/unlock";

const token = new Remembered("sessionStorage", "varve.token");

/** Nothing that one token has read is left on the page for the next. */
function open(): void {
  const app = new App(token.get(), (refused) => {
    const lapsed = refused && token.get() !== null;
    app.close();
    token.set(null);
    if (refused) ask(lapsed);
    else open();
  });
  put(document.body, app.element);
}

function ask(lapsed: boolean): void {
  document.title = "Varve";
  const prompt = tokenPrompt(lapsed, (accepted) => {
    token.set(accepted);
    open();
  });
  put(document.body, prompt);
}

applyTheme();
open();
