// A durable set of numbers. PUT /7 adds one, as an empty file, and GET / lists them.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"path"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	folder, err := os.Open(".")
	check(err)
	handle := func(response http.ResponseWriter, request *http.Request) {
		if request.Method == "PUT" {
			check(os.WriteFile(path.Base(request.URL.Path), nil, 0o644))
			check(folder.Sync())
			return
		}
		entries, err := os.ReadDir(".")
		check(err)
		for _, entry := range entries {
			fmt.Fprint(response, entry.Name(), " ")
		}
	}
	check(http.ListenAndServe(":8000", http.HandlerFunc(handle)))
}
