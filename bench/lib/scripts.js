// Scripts for the benchmark to write, edit and deploy.

/** `source` gives a handler for one class that returns `text`. With `imports`, it also uses `packages`. */
export const LANGUAGES = {
  Python: {
    file: "handler.py",
    source: (jobClass, text, imports = "") =>
      `${imports}\nimport jobcell\n\n@jobcell.handler("${jobClass}")\ndef run():\n    return "${text}"\n`,
    packages: {
      "requirements.txt": "Babel==2.19.0\nJinja2==3.1.6\nMarkdown==3.11.5\npypdf==7.4.2\nrequests==2.34.2\n",
    },
    imports: "import babel.numbers, jinja2, markdown, pypdf, requests",
  },
  TypeScript: {
    file: "index.ts",
    source: (jobClass, text, imports = "") =>
      `${imports}\nexport default { "${jobClass}": (): string => "${text}" };\n`,
    packages: {
      "package.json": JSON.stringify({
        type: "module",
        main: "index.ts",
        dependencies: {
          "date-fns": "4",
          handlebars: "4",
          "lodash-es": "4",
          luxon: "3",
          mathjs: "14",
          yaml: "2",
          zod: "4",
        },
      }),
    },
    imports: ["date-fns", "handlebars", "lodash-es", "yaml", "zod"].map((name) => `import "${name}";`).join("\n"),
  },
};
