package main

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"testing"

	"github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

// newConversionRows compares Import and Export with converters between a G and a T.
func newConversionRows[G, T any](name string, generate func() G, importByHand func(*gc.Scope, G) T, exportByHand func(*gc.Scope, T) G) []harness.Row {
	measureExport := func(export func(*gc.Scope, T) G) func(*testing.B) {
		return func(b *testing.B) {
			withSource(newImporter[T](generate()), func(s *gc.Scope, v T) {
				for b.Loop() {
					export(s, v)
				}
			})
		}
	}
	return []harness.Row{
		{Name: "Import, " + name, Contenders: []harness.Contender{
			harness.Loop("offheap", func(b *testing.B) { measureReplacement(b, newImporter[T](generate())) }),
			harness.Loop("hand-written", func(b *testing.B) {
				source := generate()
				measureReplacement(b, func(s *gc.Scope) T { return importByHand(s, source) })
			}),
		}},
		{Name: "Export, " + name, Contenders: []harness.Contender{
			harness.Loop("offheap", measureExport(func(s *gc.Scope, v T) (result G) {
				harness.Check(gc.Export(s, v, &result))
				return result
			})),
			harness.Loop("hand-written", measureExport(exportByHand)),
		}},
	}
}

func newOrderRows(name string, orderCount, customerCount int) []harness.Row {
	isShared := customerCount < orderCount
	return newConversionRows(name, func() []*goOrder { return generateOrders(orderCount, customerCount) },
		func(s *gc.Scope, orders []*goOrder) heapOrders { return importOrders(s, orders, isShared) },
		func(s *gc.Scope, orders heapOrders) []*goOrder { return exportOrders(s, orders, isShared) })
}

// generateDocument returns orders as maps and slices.
func generateDocument(orderCount int) any {
	return unmarshalAny(harness.Must(json.Marshal(generateOrders(orderCount, orderCount))))
}

func newConversionTable() harness.Table {
	return harness.Table{
		Title: "Import and Export",
		Note:  "An order has a customer, about three items and one or two tags. The converters look for sharing only among shared customers.",
		Goals: []harness.Goal{{Metric: harness.NsPerOp, Each: harness.Within(2)}},
		Rows: slices.Concat(
			newOrderRows("one order", 1, 1),
			newOrderRows("2,000 orders", 2000, 2000),
			newOrderRows("2,000 orders of 500 customers", 2000, 500),
			newConversionRows("2,000 orders as map[string]any", func() any { return generateDocument(2000) }, importDocument, exportDocument),
		),
	}
}

const templateSize harness.Metric = "template-MB"

func newCopyRow[T any](name string, generate func() any) harness.Row {
	return harness.Row{Name: name, Contenders: []harness.Contender{
		harness.Loop("Copy", func(b *testing.B) {
			withSource(newImporter[T](generate()), func(source *gc.Scope, template T) {
				measureNewHeap(b, func(s *gc.Scope) T { return gc.Copy(s, source, template) })
				b.ReportMetric(float64(source.Used())/1e6, string(templateSize))
			})
		}),
		harness.Loop("Import", func(b *testing.B) { measureNewHeap(b, newImporter[T](generate())) }),
	}}
}

func newCopyTable() harness.Table {
	return harness.Table{
		Title: "Copy",
		Note:  "A template of 1 MB is put in a new heap, which is then closed.",
		Goals: []harness.Goal{{Metric: harness.NsPerOp, Each: harness.AtLeast(2)}, {Metric: templateSize}},
		Rows: []harness.Row{
			newCopyRow[gc.Value]("orders as a Value", func() any { return generateDocument(1250) }),
			newCopyRow[heapOrders]("orders as structs", func() any { return generateOrders(2200, 2200) }),
			newCopyRow[gc.StringMap[gc.Ref[heapOrder]]]("orders as structs in a map", func() any {
				byName := map[string]*goOrder{}
				for _, order := range generateOrders(1900, 1900) {
					byName[fmt.Sprint("order-", order.ID)] = order
				}
				return byName
			}),
		},
	}
}
