package main

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/binary"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

const classes = 10

type example struct {
	pixels []byte
	label  byte
}

// A dataset is labelled images, and the defaults that suit them.
type dataset struct {
	train, test           []example
	white                 float32 // the largest pixel
	hidden, epochs, batch int
	lr                    float64
}

func readDataset(name, dir string) (*dataset, error) {
	if name == "digits" {
		return digits()
	}
	d, err := fashion(dir)
	if err != nil {
		return nil, fmt.Errorf("%w; install Debian's dataset-fashion-mnist, or give --dir the folder of its four .gz files", err)
	}
	return d, nil
}

// "Optical Recognition of Handwritten Digits", E. Alpaydin and C. Kaynak, 1998,
// UCI Machine Learning Repository: the 1,797 images that scikit-learn ships.
// A row is 64 pixels from 0 to 16, and then the digit.
//
//go:embed digits.csv.gz
var digitsFile []byte

// digits holds out every fifth row.
func digits() (*dataset, error) {
	text, err := gzip.NewReader(bytes.NewReader(digitsFile))
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(text).ReadAll()
	if err != nil {
		return nil, err
	}
	d := &dataset{white: 16, hidden: 128, epochs: 40, batch: 32, lr: 1e-2}
	for i, row := range rows {
		values := make([]byte, len(row))
		for j, field := range row {
			n, err := strconv.ParseUint(field, 10, 8)
			if err != nil {
				return nil, err
			}
			values[j] = byte(n)
		}
		e := example{pixels: values[:64], label: values[64]}
		if i%5 == 4 {
			d.test = append(d.test, e)
		} else {
			d.train = append(d.train, e)
		}
	}
	return d, nil
}

// fashion reads Fashion-MNIST (H. Xiao, K. Rasul and R. Vollgraf, Zalando Research, 2017).
func fashion(dir string) (d *dataset, err error) {
	d = &dataset{white: 255, hidden: 256, epochs: 10, batch: 128, lr: 1e-3}
	d.train, err = readExamples(filepath.Join(dir, "train"))
	if err != nil {
		return nil, err
	}
	d.test, err = readExamples(filepath.Join(dir, "t10k"))
	return d, err
}

func readExamples(prefix string) ([]example, error) {
	images, err := readIDX(prefix+"-images-idx3-ubyte.gz", 28, 28)
	if err != nil {
		return nil, err
	}
	path := prefix + "-labels-idx1-ubyte.gz"
	labels, err := readIDX(path)
	if err != nil {
		return nil, err
	}
	if len(labels) != len(images) {
		return nil, fmt.Errorf("%s has %d labels for %d images", path, len(labels), len(images))
	}
	examples := make([]example, len(images))
	for i := range examples {
		label := labels[i][0]
		if label >= classes {
			return nil, fmt.Errorf("%s has the label %d, and there are %d classes", path, label, classes)
		}
		examples[i] = example{images[i], label}
	}
	return examples, nil
}

// readIDX returns the items of a gzipped IDX file of bytes, each of the given
// shape. Its header is big-endian words: a type, the count of items, their shape.
func readIDX(path string, shape ...uint32) ([][]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	data, err := io.ReadAll(unzipped)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	size := 1
	for _, n := range shape {
		size *= int(n)
	}
	header := make([]uint32, 2+len(shape))
	n, err := binary.Decode(data, binary.BigEndian, header)
	const typeOfBytes = 0x800 // the number of dimensions is added to it
	count := header[1]
	rightKind := header[0] == typeOfBytes+1+uint32(len(shape)) && slices.Equal(header[2:], shape)
	rightSize := count > 0 && int64(len(data)-n) == int64(count)*int64(size)
	if err != nil || !rightKind || !rightSize {
		return nil, fmt.Errorf("%s is not a whole IDX file of %d-byte items", path, size)
	}
	return slices.Collect(slices.Chunk(data[n:], size)), nil
}
