// Package integration has end-to-end tests: with real host libraries, and of
// the modules as a user installs them.
package integration
