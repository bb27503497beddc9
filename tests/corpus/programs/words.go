// Draws in much of the standard library, and the runtime's assembler.
package main

import (
	"encoding/json"
	"io"
	"os"
	"regexp"
	"strings"
)

func main() {
	text, _ := io.ReadAll(os.Stdin)
	counts := map[string]int{}
	for _, word := range regexp.MustCompile(`\w+`).FindAllString(string(text), -1) {
		counts[strings.ToLower(word)]++
	}
	json.NewEncoder(os.Stdout).Encode(counts)
}
