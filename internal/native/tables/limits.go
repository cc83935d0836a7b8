package tables

import "errors"

// MaxQuarantine is the largest quarantine whose ring buffer, a quarter of its size, fits in the tables.
const MaxQuarantine = 64 << 30

// ValidateSampleRate returns an error if the shim does not support rate. Each sample is padded
// to 2 KiB, so below 4 KiB it takes less memory to track every block.
func ValidateSampleRate(rate int64) error {
	if rate != 0 && (rate < 4<<10 || rate > 1<<30) {
		return errors.New("the sample rate must be from 4KiB to 1GiB, or 0 for every block")
	}
	return nil
}
