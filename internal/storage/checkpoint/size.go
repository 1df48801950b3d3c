package checkpoint

// Size returns the sum of the sizes of a checkpoint's files. It reads only its directories.
func (s *Store) Size(checkpoint string) (size int64, _ error) {
	top, err := parseName(checkpoint)
	for dirs := []content{top}; len(dirs) > 0 && err == nil; dirs = dirs[1:] {
		var entries []entry
		entries, err = s.entries(dirs[0])
		for _, e := range entries {
			if e.mode.IsDir() {
				dirs = append(dirs, e.content)
			} else {
				size += e.content.size
			}
		}
	}
	return size, err
}
