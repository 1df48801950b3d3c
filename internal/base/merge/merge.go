// Package merge applies the maps of a PATCH.
package merge

// Strings sets each entry of patch in values, which may be nil, and removes those that are nil in patch. It returns values.
func Strings(values map[string]string, patch map[string]*string) map[string]string {
	if values == nil && patch != nil {
		values = make(map[string]string)
	}
	for name, value := range patch {
		if delete(values, name); value != nil {
			values[name] = *value
		}
	}
	return values
}
