// Package folding says which changes a fold stands for, and words a fold's message.
package folding
