//go:build !unix

package files

func changeTime(string) string { return "" }
