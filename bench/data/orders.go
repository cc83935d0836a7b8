package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/offheap/offheap/gc"
)

// Three ordinary structs, their heap types, and converters as a user would write them.

type (
	goOrder struct {
		ID        int64
		Status    string
		CreatedAt int64
		IsPaid    bool
		Customer  *goCustomer
		Items     []goItem
		Tags      []string
	}
	goCustomer struct {
		ID          int64
		Name, Email string
	}
	goItem struct {
		SKU, Description string
		Quantity         int32
		Price            float64
	}

	heapOrder struct {
		id        int64
		status    gc.String
		createdAt int64
		isPaid    bool
		customer  gc.Ref[heapCustomer]
		items     gc.Slice[heapItem]
		tags      gc.Slice[gc.String]
	}
	heapCustomer struct {
		id          int64
		name, email gc.String
	}
	heapItem struct {
		sku, description gc.String
		quantity         int32
		price            float64
	}
	heapOrders = gc.Slice[gc.Ref[heapOrder]]
)

// generateOrders shares the customers if there are fewer of them than orders.
func generateOrders(orderCount, customerCount int) []*goOrder {
	random, orders, customers := rand.New(rand.NewPCG(1, 1)), make([]*goOrder, orderCount), make([]*goCustomer, customerCount)
	for i := range orders {
		customer := &customers[i%customerCount]
		if *customer == nil {
			*customer = &goCustomer{int64(i), fmt.Sprintf("Customer %d", random.IntN(1e6)), fmt.Sprintf("user%d@example.com", random.IntN(1e6))}
		}
		orders[i] = &goOrder{
			ID: random.Int64N(1e9), Status: []string{"new", "shipped", "delivered"}[random.IntN(3)], CreatedAt: 1.7e9 + random.Int64N(1e8),
			IsPaid: random.IntN(2) == 0, Customer: *customer, Items: make([]goItem, 1+(i+2)%5), Tags: []string{"gift", "express"}[:1+random.IntN(2)],
		}
		orders[i].Tags = append([]string(nil), orders[i].Tags...)
		for k := range orders[i].Items {
			orders[i].Items[k] = goItem{
				fmt.Sprintf("SKU-%06d", random.IntN(1e6)), fmt.Sprintf("Product number %d", random.IntN(1e4)), 1 + random.Int32N(9), float64(random.IntN(1e4)) / 100,
			}
		}
	}
	return orders
}

// importOrders looks up customers in a map only if they are shared. It keeps no other sharing.
func importOrders(s *gc.Scope, orders []*goOrder, isShared bool) heapOrders {
	var customers map[*goCustomer]gc.Ref[heapCustomer]
	if isShared {
		customers = map[*goCustomer]gc.Ref[heapCustomer]{}
	}
	result := gc.MakeSlice[gc.Ref[heapOrder]](s, len(orders))
	for i, o := range orders {
		customer, isKnown := customers[o.Customer]
		if !isKnown {
			customer = gc.New(s, heapCustomer{o.Customer.ID, gc.NewString(s, o.Customer.Name), gc.NewString(s, o.Customer.Email)})
			if isShared {
				customers[o.Customer] = customer
			}
		}
		items, tags := gc.MakeSlice[heapItem](s, len(o.Items)), gc.MakeSlice[gc.String](s, len(o.Tags))
		for k, item := range o.Items {
			items.Set(s, k, heapItem{gc.NewString(s, item.SKU), gc.NewString(s, item.Description), item.Quantity, item.Price})
		}
		for k, tag := range o.Tags {
			tags.Set(s, k, gc.NewString(s, tag))
		}
		result.Set(s, i, gc.New(s, heapOrder{o.ID, gc.NewString(s, o.Status), o.CreatedAt, o.IsPaid, customer, items, tags}))
	}
	return result
}

func exportOrders(s *gc.Scope, orders heapOrders, isShared bool) []*goOrder {
	var customers map[gc.Ref[heapCustomer]]*goCustomer
	if isShared {
		customers = map[gc.Ref[heapCustomer]]*goCustomer{}
	}
	result := make([]*goOrder, orders.Len(s))
	for i, r := range orders.Peek(s) {
		o := r.Peek(s)
		customer, isKnown := customers[o.customer]
		if !isKnown {
			c := o.customer.Peek(s)
			customer = &goCustomer{c.id, c.name.Load(s), c.email.Load(s)}
			if isShared {
				customers[o.customer] = customer
			}
		}
		items, tags := make([]goItem, o.items.Len(s)), make([]string, o.tags.Len(s))
		for k, item := range o.items.Peek(s) {
			items[k] = goItem{item.sku.Load(s), item.description.Load(s), item.quantity, item.price}
		}
		for k, tag := range o.tags.Peek(s) {
			tags[k] = tag.Load(s)
		}
		result[i] = &goOrder{o.id, o.status.Load(s), o.createdAt, o.isPaid, customer, items, tags}
	}
	return result
}

// importDocument converts what package json produces. It keeps no sharing.
func importDocument(s *gc.Scope, document any) gc.Value {
	switch v := document.(type) {
	case bool:
		return gc.BoolValue(v)
	case float64:
		return gc.FloatValue(v)
	case string:
		return gc.StringValue(gc.NewString(s, v))
	case []any:
		values := make([]gc.Value, 0, 8)
		for _, element := range v {
			values = append(values, importDocument(s, element))
		}
		return gc.ArrayValue(gc.NewArray(s, values...))
	case map[string]any:
		o := gc.NewObject(s)
		for name, member := range v {
			o.Set(s, name, importDocument(s, member))
		}
		return gc.ObjectValue(o)
	default:
		return gc.Value{}
	}
}

func exportDocument(s *gc.Scope, v gc.Value) any {
	switch v.Kind() {
	case gc.KindBool:
		b, _ := v.AsBool()
		return b
	case gc.KindFloat:
		x, _ := v.AsFloat()
		return x
	case gc.KindString:
		text, _ := v.AsString()
		return text.Load(s)
	case gc.KindArray:
		array, _ := v.AsArray()
		list := make([]any, array.Len(s))
		for i, element := range array.Slice(s).Peek(s) {
			list[i] = exportDocument(s, element)
		}
		return list
	case gc.KindObject:
		o, _ := v.AsObject()
		members := make(map[string]any, o.Len(s))
		for name, member := range o.All(s) {
			members[name] = exportDocument(s, member)
		}
		return members
	default:
		return nil
	}
}
