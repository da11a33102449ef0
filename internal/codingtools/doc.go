// Package codingtools holds the tests that run the real Claude Code and Codex, against a scripted model.
// OXY_TEST_TOOLS names the directory with those two programs, which .ci/run installs.
package codingtools
