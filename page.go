package berth

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/url"
)

// listed yields the items of a list, page by page. A page has them in field. bind, if set, is first called with each.
func listed[T any](ctx context.Context, c *Client, path string, filter url.Values, field string, bind func(T)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := ""; ; {
			items, next, err := readPage[T](ctx, c, path+"?cursor="+url.QueryEscape(cursor)+"&"+filter.Encode(), field)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if bind != nil {
					bind(item)
				}
				if !yield(item, nil) {
					return
				}
			}
			if cursor = next; cursor == "" {
				return
			}
		}
	}
}

func readPage[T any](ctx context.Context, c *Client, path, field string) (items []T, next string, _ error) {
	var page map[string]json.RawMessage
	if err := c.call(ctx, http.MethodGet, path, nil, &page); err != nil {
		return nil, "", err
	}
	err := json.Unmarshal(page[field], &items)
	if err == nil && page["next"] != nil {
		err = json.Unmarshal(page["next"], &next)
	}
	if err != nil {
		return nil, "", fmt.Errorf("GET %s: the reply is not berth's: %w", c.url+path, err)
	}
	return items, next, nil
}
