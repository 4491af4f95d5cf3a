// Package page is the console's web page. It has no build step: the browser loads these files as they are, from main.js on.
package page

import "embed"

// Files holds index.html and what it loads. They need no more than a Content-Security-Policy of default-src 'self'.
//
//go:embed *.html *.css *.js *.svg
var Files embed.FS
