package dashboard

import (
	"net/url"
	"strconv"
)

// paged is the part of a list that one page shows.
type paged[T any] struct {
	Items           []T
	From, To, Total int
	// Previous and Next are addresses, or empty.
	Previous, Next string
}

// paginate takes the page's number from the query's key, which is also the id of the list's element.
// A number out of range means the nearest page, since lists change while they are read.
func paginate[T any](u *url.URL, key string, all []T, perPage int) paged[T] {
	query := u.Query()
	last := max((len(all)+perPage-1)/perPage, 1)
	n, _ := strconv.Atoi(query.Get(key))
	n = min(max(n, 1), last)
	link := func(n int) string {
		if n < 1 || n > last {
			return ""
		}
		query.Set(key, strconv.Itoa(n))
		return "?" + query.Encode() + "#" + key
	}
	from, to := (n-1)*perPage, min(n*perPage, len(all))
	return paged[T]{all[from:to], from + 1, to, len(all), link(n - 1), link(n + 1)}
}
